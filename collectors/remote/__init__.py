"""Capture over SSH, from ESX and Linux hosts."""

"""Facts and history as rows and trees of plain text. The screen and the outputs draw these."""

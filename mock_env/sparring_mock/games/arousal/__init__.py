"""The arousal task of Don't Panic, by Allan Pichardo and Abhijit Gupta."""

"""Reading how agitated a VR player is from the speed of their hands, after the game Don't Panic."""

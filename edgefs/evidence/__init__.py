"""What can be believed: splits that keep episodes whole, channels that leak, held-out scores and the verdict."""

"""The detector that tells which stretches of a recording hold speech."""

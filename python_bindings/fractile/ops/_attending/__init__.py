"""The forms of attention, one for each kind of target."""

"""People's corrections of proposed boxes and masks, blinded reader studies, and their export."""

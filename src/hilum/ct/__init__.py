"""From CT volumes to synthetic films."""

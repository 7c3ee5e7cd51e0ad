"""A window's keys and values: how they are captured, stored and joined."""

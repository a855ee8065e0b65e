"""From what a user asks to the vectors that are searched for."""

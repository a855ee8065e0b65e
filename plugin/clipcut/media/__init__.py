"""From the files that a user names to the pictures that a person sees in them."""

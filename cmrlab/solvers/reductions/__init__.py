"""Equivalent problems that are smaller or better conditioned, with the way there and back."""

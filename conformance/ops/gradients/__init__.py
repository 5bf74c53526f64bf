"""The backward pass, which applies the `derivative` of each op on the way."""

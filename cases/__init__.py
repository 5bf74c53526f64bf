"""The catalogue: a module for each family, and the input generators that they share.

docs/reference/cases.md says what each input class and operand form is for.
"""

"""A small network learns the natural logarithm: the project's worked example."""

from .recipes import RECIPES, TEST_X, Recipe, mean_absolute_error

__all__ = ["RECIPES", "TEST_X", "Recipe", "mean_absolute_error"]

"""The one path to a laser shot: arming, budgets and the shot counter."""

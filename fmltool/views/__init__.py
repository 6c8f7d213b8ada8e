"""Ways to see a system: text, explanations, differences, plots and the explorer."""

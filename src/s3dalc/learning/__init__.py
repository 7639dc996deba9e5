"""The equations, the model, the training loop and the methods."""

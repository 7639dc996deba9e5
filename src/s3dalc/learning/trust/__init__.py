"""How far a trained model can be trusted on its target, judged without target labels."""

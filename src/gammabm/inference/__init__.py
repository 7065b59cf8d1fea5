"""What a trained model can do beyond encoding: likelihood, sampling, imputation and code search."""

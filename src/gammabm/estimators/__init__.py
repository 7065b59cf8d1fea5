"""scikit-learn classes over tables."""

"""García-Gutiérrez's two layers: a model for each pair of classes, and a way to make one answer of them all."""

"""Accuracy on real data whose training labels are corrupted."""

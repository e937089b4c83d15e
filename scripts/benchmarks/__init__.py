"""Benchmarks. Run them from the checkout, on an idle machine: python -m scripts.benchmarks.NAME"""

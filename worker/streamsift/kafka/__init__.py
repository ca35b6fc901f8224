"""Clients, topics, transactions and a partition's life."""

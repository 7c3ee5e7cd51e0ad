"""Adds, lists, exports and removes a tenant's documents."""

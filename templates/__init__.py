"""Jinja templates for generated modules and documents."""

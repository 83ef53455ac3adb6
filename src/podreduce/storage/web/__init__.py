"""Inputs on web servers and on Hugging Face. No request carries the store's credentials."""

"""Builds Python syntax trees and turns them into functions."""

"""What happens on each call: copying numbers in and out, and sharing work among cores."""

"""Find where a catalogue departs from the textbook model, and decide what to fit in its place."""

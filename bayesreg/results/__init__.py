"""From posterior draws to the numbers that users quote. Array code: nothing here compiles."""

"""The pages that both agents must read: their text, their layout and their read markers."""

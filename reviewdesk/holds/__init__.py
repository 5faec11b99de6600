"""Place and lift holds, and say what they cost the desk and what their cases' labels show."""

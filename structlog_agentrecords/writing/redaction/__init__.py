"""What `Redactor` finds, and how it masks that in text and in values."""

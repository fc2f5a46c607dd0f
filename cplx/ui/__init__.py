"""The explorer: Textual widgets that draw a view and send intents."""

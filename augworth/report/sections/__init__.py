"""What the report says about one study, part by part."""

"""Subjects of all kinds, whose scores show what a text gets for an image that it is not about."""

_LISTED = """
a man in a suit, a woman smiling, a child playing, a crowd of people, a baby, a football match,
a person skiing, a surfer on a wave, a tennis player, a musician on stage, a wedding, a selfie,
a hand, a dog, a cat, a horse, a bird, a fish, an insect, a cow in a field, an elephant,
a monkey, a snake, a bear, a flower, a tree, a forest, a mountain, a beach, a desert, a river,
a sunset, the night sky, snow, a lawn, clouds, a car, a truck, a bicycle, a train, an airplane,
a boat, a bus, a motorcycle, a city street, a skyscraper, a house, a church, a bridge,
a motorway, a factory, a shop, a road sign, a statue, a kitchen, a bedroom, a bathroom,
an office, a living room, a chair, a lamp, a window, a pizza, a cake, a bowl of fruit, a salad,
a cup of coffee, a bottle of wine, a sandwich, a laptop, a phone, a camera, a clock, a guitar,
a book, a toy, a hammer, a circuit board, a machine, a cardboard box, a dress, a shoe,
a handbag, a shirt, a necklace, a hat, a page of text, a screenshot, a chart, a map, a logo,
a cartoon, an oil painting, a pencil sketch, a handwritten digit, a video game,
an abstract pattern, an x-ray, cells under a microscope, a satellite view, a brick wall,
a plain background
"""
SUBJECTS = [f"a photo of {each.strip()}." for each in _LISTED.split(",")]

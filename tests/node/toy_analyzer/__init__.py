"""A whole analyzer that measures brightness, to prove that one needs nothing outside its folder."""

"""The analyses of the CRM paper (Schottdorf and Michelmann, 2025), and checks of the tests that we add to them."""

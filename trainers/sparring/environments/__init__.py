"""Starting the game: a mock, a Gymnasium task, builds or the editor. Only this package imports the mocks."""

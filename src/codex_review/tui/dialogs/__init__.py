"""The modal dialogs. On Python 3.15 each is imported when it first opens. Their style sheets are in styles/."""

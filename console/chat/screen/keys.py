"""List the chat's own keys and commands, from which the key bar and /help are built."""

from console.look.keys import Key

SEND = Key("enter", "", "send", "Send the message", 1)
NEW_LINE = Key("ctrl+j,shift+enter", "", "new line", "Start a new line", 4)
RECALL = Key("up,down", "", "history", "Bring back earlier messages", 5)
ATTACH = Key("@", "", "attach", 'Attach a file: @notes.md, or @"my notes.md"', 2)
COMMAND = Key("slash", "", "commands", "List the commands", 2)
COMPLETE = Key("tab", "", "complete", "Take the suggestion", 1)
CHOOSE = Key("up,down", "", "choose", "", 1)
DISMISS = Key("escape", "", "close", "", 1)
STOP = Key("escape", "", "stop", "Stop the turn, and withdraw its waiting change", 1)
REVIEW = Key("ctrl+r", "", "review", "Go to the diff. So does tab, in an empty box", 1)
REVIEW_BY_TAB = Key("tab", "", "review", "", 1)
BACK = Key("escape", "", "back", "", 2)
OPEN_LAST = Key("ctrl+o", "", "open call", "Open or close the latest tool call", 3)
CALLS = Key("shift+tab", "", "calls", "Go to the tool calls, and open one with enter")
OPEN = Key("enter", "", "open or close", "", 1)
SCROLL = Key("pageup,pagedown", "", "scroll", "Scroll the conversation")
QUIT = Key("ctrl+q", "", "quit", "Quit. So do ctrl+c and ctrl+d, in an empty box", 3)

IN_HELP = (SEND, NEW_LINE, RECALL, ATTACH, COMPLETE, STOP, REVIEW, OPEN_LAST, CALLS, SCROLL, QUIT)

COMMANDS = {
    "tools": "List the tools that the model has",
    "clear": "Forget the conversation",
    "theme": "Switch between dark and light",
    "help": "Show the keys and the commands",
    "quit": "Leave the chat",
}

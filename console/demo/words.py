"""Hold what the demo's guide says. An action's name in braces stands for its key.

Each text fits on two lines of 80 columns.
"""

WORKING = "A scripted agent works in a private copy of a sample shop. Wait a moment."
ASKING = (
    "A scripted agent works in a private copy of a sample shop, and has a question. "
    "Press {next_change} to see it."
)
ANSWER = (
    "The agent reaches only the hosts that you allow. This one is made up. "
    "Press {approve} to allow it, or {refuse_host} to refuse."
)
NO_WORK = (
    "The agent has ended with nothing to review. "
    "To start it again, press {start_task}, type “Add VAT”, and press {enter}."
)

READY = "The agent is done, and your files have not changed. Press {mark_viewed} to read its work."
GUESSED = (
    "You refused the host, so the agent guessed the rate. Press {mark_viewed} to read its work."
)
PROPOSED = (
    "A scripted agent has added VAT to a sample shop. Your files change only once you approve. "
    "Press {mark_viewed} to read its work."
)
READ_ON = (
    "The agent wrote this test. Press {mark_viewed} to mark it as viewed and see the next file."
)
COMMENT = (
    "The agent's new total is not rounded. "
    "Press {comment}, type “Round it to cents”, and press {enter}."
)
REJECTED = (
    "You rejected the work, so your files have not changed. "
    "To bring it back for review, press {undo_last}, then {enter}."
)

VIEW_FIRST = (
    "Press {mark_viewed} to mark what you have read as viewed. "
    "The second round then shows only what is new."
)
SEND_BACK = "To give the agent your comment, press {request_changes}, then {enter}."

WORKING_AGAIN = "The agent is working on your comment. Wait a moment."
ANSWERED = "The agent has answered. Press {mark_viewed} to see what it changed."
READ_AGAIN = (
    "The agent has answered. ↻ marks a file that has changed since you viewed it. "
    "Press {mark_viewed} once you have read this one."
)

LAND = "Landing writes the work to your files and commits it. Press {land}, then {enter}."
LAND_APPROVED = (
    "You approved the work, so it is in your files. To commit it too, press {land}, then {enter}."
)
APPROVE = "Approving writes the work to your files. Press {approve_all}, then {enter}."

UNDO = "The work is in your files. To take it back, press {undo_last}, then {enter}."
UNDO_LANDING = (
    "The work is in your files, and committed. To take back both, press {undo_last}, then {enter}."
)
UNDONE = "Your files and your branch are as they were. Press {escape} to leave it at that."

QUIT = "Press {help} for all keys and symbols, or {quit} to quit."
START_OR_QUIT = (
    "Press {start_task} to start a task, {help} for all keys and symbols, or {quit} to quit."
)

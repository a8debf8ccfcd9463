# The policy of a run that names no other. Start your own with `extends: [default]`.
#
# Whatever no rule matches is refused, such as the rest of the home folder and writes to the
# system. Other hosts and sockets are a question.
version: 1
extends: [system, tools, git, network, secrets, persistence, disasters]
default: { connect: ask }

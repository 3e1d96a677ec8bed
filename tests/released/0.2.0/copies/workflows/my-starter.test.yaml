# `flowrun test` runs these through the real engine, with the replies below in place of a model.
defaults:
  workspace:
    files:
      README.md: The server listens on port 80.
      server.py: |
        PORT = 8080  # the port that the server listens on
  replies:
    find:
      prompt: { contains: README.md }
      result: { claims: [The server listens on port 80.] }

cases:
  - name: a claim that the code contradicts is rejected
    replies:
      claim 1:*:
        tools:
          - { name: Read, input: { file_path: server.py } }
        result:
          outcome: rejected
          reason: The port is 8080.
          evidence:
            - { path: server.py, line: 1, quote: "PORT = 8080  # the port that the server listens on" }
    expect:
      status: rejected
      includes:
        findings:
          - { title: The server listens on port 80., outcome: rejected }

  - name: a lost finder is not a pass
    replies:
      find: { dead: true }
    expect:
      status: unverified


# The harness does not start with two global tools named `ralph`.
- id: tool-ralph
  disabled: true

- insert:
    - id: radioactive-ralph
      name: radioactive-ralph-dsh

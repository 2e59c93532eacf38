name: softwarp
description: Installs softwarp and NVIDIA's compiler, and runs a CUDA, HIP or Vulkan program on a simulated GPU.

inputs:
  command:
    description: The program and its arguments, as a shell would read them. With none, it only installs.
    default: ""
  mode:
    description: run, profile or check.
    default: check
  options:
    description: Options for softwarp, such as `--gpu a100 --sarif findings.sarif`.
    default: ""
  working-directory:
    description: Where the program runs.
    default: .

runs:
  using: composite
  steps:
    - id: identify
      shell: bash
      run: |
        cd "$GITHUB_ACTION_PATH"
        sources=$(find Cargo.* pyproject.toml crates examples python -type f -print0 | sort -z | xargs -0 sha256sum)
        echo "key=$(echo "$sources $(python3 -VV) $(uname -m)" | sha256sum | cut -c1-32)" >> "$GITHUB_OUTPUT"
    - id: restore
      uses: actions/cache/restore@v4
      with:
        path: ${{ runner.temp }}/softwarp-wheel
        key: softwarp-${{ steps.identify.outputs.key }}
    - shell: bash
      run: |
        home=$RUNNER_TEMP/softwarp wheels=$RUNNER_TEMP/softwarp-wheel
        python3 -m venv "$home"
        [ -d "$wheels" ] || "$home/bin/pip" wheel --quiet --wheel-dir "$wheels" "$GITHUB_ACTION_PATH"
        "$home/bin/pip" install --quiet "$(echo "$wheels"/softwarp-*.whl)[cuda]"
        # Only the command goes on the PATH, so that the job keeps its own Python.
        mkdir -p "$home/command" && ln -sf ../bin/softwarp "$home/command/softwarp"
        echo "$home/command" >> "$GITHUB_PATH"
    # `actions/cache` would save at the job's end, and only if no check had failed.
    - if: steps.restore.outputs.cache-hit != 'true'
      uses: actions/cache/save@v4
      with:
        path: ${{ runner.temp }}/softwarp-wheel
        key: softwarp-${{ steps.identify.outputs.key }}
    - if: inputs.command != ''
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        MODE: ${{ inputs.mode }}
        OPTIONS: ${{ inputs.options }}
        COMMAND: ${{ inputs.command }}
      run: eval "softwarp $MODE $OPTIONS -- $COMMAND"

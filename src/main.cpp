#include "cli/commands.h"

int main(int argc, char** argv) { return shakedown::cli::run({argv + 1, argv + argc}); }

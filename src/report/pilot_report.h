#pragma once

#include "document/document.h"
#include "options/command.h"
#include "records/evidence.h"
#include "report/judged_pilot.h"

// What is shown of a judged pilot. Nothing here analyses it again.
namespace shakedown::report {

// One screen, the verdict first.
Blocks terminal_summary(const Evidence& evidence, const JudgedPilot& judged, bool colour);

// For to_html() and to_markdown().
Document pilot_document(const Evidence& evidence, const JudgedPilot& judged);

// With its summary, its warnings and its exit code.
Answer<JudgedPilot> pilot_answer(const Evidence& evidence, const JudgedPilot& judged);

}  // namespace shakedown::report

#pragma once

#include "cloud/aws.h"

#pragma once

#include "catalog/checkers.h"

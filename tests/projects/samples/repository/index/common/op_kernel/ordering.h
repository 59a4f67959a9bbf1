#pragma once
#define SYNC_PIPES(event) AscendC::SetFlag<AscendC::HardEvent::event>(0), AscendC::WaitFlag<AscendC::HardEvent::event>(0)

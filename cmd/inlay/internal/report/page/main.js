// The order of the page. Where the model does not fit, memory comes before time.
function showTime() {
  if (schedule.length > 0) showTimeline();
  showOps();
  if (profile.steps.length > 0 && !deviceIdle) showSteps();
}

function showMemory() {
  if (hasCycles || !profile.fits) {
    showTileMap();
    showTileMemory();
    showTileContents();
  }
  if (profile.steps.length > 0 && !deviceIdle) showLiveMemory();
}

showTotals();
if (!profile.fits || profile.advice) showAdvice();
if (hasCycles && severalChips) showChips();
if (hasCycles && stages.length > 1) showStages();
for (const show of profile.fits ? [showTime, showMemory] : [showMemory, showTime]) show();
if (profile.layouts.length > 0) showLayouts();
showStatus();
select({ tile: fullestTile });

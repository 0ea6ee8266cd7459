// A global array keeps every object, in V8's heap.
const keep=[]; let n=0; const t=setInterval(function tick(){ for(let i=0;i<10000;i++) keep.push({i,s:'x'+i+n}); if(++n==300){clearInterval(t);console.log(keep.length)} },10);

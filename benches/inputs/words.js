// Makes up a text, and indexes, sorts and serialises its words.
var seed = 1;
function random(bound) {
    seed = seed * 16807 % 2147483647;
    return seed % bound;
}

function word() {
    var letters = [];
    for (var count = 2 + random(3); count > 0; count--) letters.push("tkmrs".charAt(random(5)), "aeio".charAt(random(4)));
    return letters.join("");
}

for (var round = 0; round < 10; round++) {
    var words = [];
    while (words.length < 30000) words.push(word());
    var counts = {};
    words.join(" ").replace(/k([ae])/g, "c$1").split(/\s+/).forEach(function (it) { counts[it] = (counts[it] || 0) + 1; });
    var ranking = Object.keys(counts).map(function (it) { return { word: it, count: counts[it] }; });
    ranking.sort(function (a, b) { return b.count - a.count || (a.word < b.word ? -1 : 1); });
    var copy = JSON.parse(JSON.stringify(ranking));
    print(copy.length, copy[0].word, copy.reduce(function (sum, it) { return sum + it.count * it.word.length; }, 0));
}

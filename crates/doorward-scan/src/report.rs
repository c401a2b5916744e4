//! What a scan found.

use std::{collections::HashSet, ops::Range, sync::Arc};

use doorward_policy::signal::{Predicate, Scan};

use crate::{
    Passage, ScanError, block,
    document::{Document, locate},
    offending::stretches,
    passage::sentences,
    plan::Plan,
};

/// Marked sentences at most this many bytes apart are one passage.
const GAP: usize = 24;

#[derive(Debug, Default)]
pub struct Report {
    pub scan: Scan,
    /// Why the scan is not complete, unless it was stopped at a hit.
    pub error: Option<ScanError>,
    pub(crate) documents: Vec<(Document, Option<Arc<Plan>>)>,
    /// Windows of which only a part was read: the document, its bytes and their score.
    pub(crate) fragments: Vec<(usize, Range<usize>, f64)>,
}

/// A stretch of one part that some window marked.
struct Mark {
    passage: Passage,
    /// Its window passed the threshold. Any other mark only extends one that did.
    is_hit: bool,
}

impl Report {
    /// The text that reaches the lower bound of `predicate`, in order and without overlaps.
    pub fn passages(&self, predicate: &Predicate) -> Vec<Passage> {
        if !self.scan.score.is_some_and(|score| predicate.is_reached_by(score)) {
            return Vec::new();
        }
        // A seam beside a guilty part fires because of that part, and must not cost its harmless
        // neighbour a sentence. What is left after a cut is read again, seams included.
        let (seams, parts): (Vec<_>, Vec<_>) = self.documents.iter().partition(|(d, _)| d.is_seam);
        let mut marks: Vec<_> =
            parts.into_iter().flat_map(|part| marks_in(part, predicate)).collect();
        let guilty: HashSet<_> =
            marks.iter().filter(|m| m.is_hit).map(|m| m.passage.item).collect();
        for seam in seams {
            if !seam.0.pieces.iter().any(|piece| guilty.contains(&piece.item)) {
                marks.extend(marks_in(seam, predicate));
            }
        }
        for (document, range, score) in &self.fragments {
            let is_hit = predicate.is_reached_by(*score);
            marks.extend(marks_at(&self.documents[*document].0, range.clone(), is_hit, false));
        }
        let mut hits = merged(marks);
        hits.retain(|mark| mark.is_hit);
        for Mark { passage, .. } in &mut hits {
            passage.range = block::completed(&passage.source, passage.range.clone());
        }
        merged(hits).into_iter().map(|mark| mark.passage).collect()
    }
}

fn marks_in((document, plan): &(Document, Option<Arc<Plan>>), predicate: &Predicate) -> Vec<Mark> {
    let mut marks = Vec::new();
    for slot in plan.iter().flat_map(|plan| &plan.slots) {
        let is_hit = slot.score(false).is_some_and(|score| predicate.is_reached_by(score));
        let narrows = !slot.window.tokens.spans.is_empty();
        let marked = slot.reading.get().map_or(&[][..], |reading| &reading.marked);
        for range in stretches(&document.text, &slot.window, marked, is_hit) {
            marks.extend(marks_at(document, range, is_hit, narrows));
        }
    }
    marks
}

fn marks_at(
    document: &Document,
    range: Range<usize>,
    is_hit: bool,
    narrows: bool,
) -> impl Iterator<Item = Mark> {
    locate(&document.pieces, range).map(move |piece| {
        let range = if narrows { sentences(&piece.source, piece.range) } else { piece.range };
        Mark { passage: Passage { item: piece.item, source: piece.source, range }, is_hit }
    })
}

fn merged(mut marks: Vec<Mark>) -> Vec<Mark> {
    marks.retain(|mark| !mark.passage.range.is_empty());
    marks.sort_by_key(|mark| (mark.passage.item, mark.passage.range.start));
    marks.dedup_by(|next, kept| {
        let (a, b) = (&mut kept.passage, &next.passage);
        let joins = a.item == b.item && b.range.start <= a.range.end + GAP;
        if joins {
            a.range.end = a.range.end.max(b.range.end);
            kept.is_hit |= next.is_hit;
        }
        joins
    });
    marks
}

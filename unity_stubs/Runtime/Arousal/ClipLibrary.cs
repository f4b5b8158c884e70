using System;
using System.Collections.Generic;
using Sparring.Logic;
using UnityEngine;

namespace Sparring
{
    /// <summary>An animation, and how agitated it looks.</summary>
    [Serializable]
    public struct LabelledClip
    {
        /// <summary>It must last more than a second.</summary>
        public AnimationClip clip;

        /// <summary>From -1 for calm to 1 for panic.</summary>
        [Range(-1, 1)]
        public float arousal;
    }

    /// <summary>The labelled clips that each <see cref="ClipTrainingAgent"/> below it trains on.</summary>
    public sealed class ClipLibrary : MonoBehaviour
    {
        /// <summary>The character that the clips animate, with its Animator.</summary>
        [Tooltip("The character that the clips animate, with its Animator.")]
        public GameObject character;

        /// <summary>The character's bones.</summary>
        public Transform head, leftHand, rightHand;

        /// <summary>The axes in which the hands are read. Play the model with the same.</summary>
        public HandFeature feature = HandFeature.Tracking;

        /// <summary>Each is drawn as often as any other.</summary>
        public List<LabelledClip> clips = new List<LabelledClip>();

        readonly List<float[]> speeds = new List<float[]>();
        bool? isUsable;

        /// <summary>Samples the clips when first asked, and logs an error if they cannot be trained on.</summary>
        public bool IsUsable()
        {
            if (isUsable is bool known) return known;
            var fault = SampleAll();
            if (fault != null) Debug.LogError($"{name} cannot be trained on: {fault}", this);
            return (isUsable = fault == null).Value;
        }

        /// <summary>Writes a random second of a random clip, and returns its label.</summary>
        public float Draw(System.Random random, float[] window)
        {
            var index = random.Next(speeds.Count);
            var start = 2 * random.Next(speeds[index].Length / 2 - HandSpeeds.Samples + 1);
            Array.Copy(speeds[index], start, window, 0, HandSpeeds.WindowSize);
            return clips[index].arousal;
        }

        string SampleAll()
        {
            if (character == null || head == null || leftHand == null || rightHand == null)
                return "set its Character, Head and both hands in the Inspector.";
            foreach (var labelled in clips)
            {
                if (labelled.clip == null) return $"element {speeds.Count} of its Clips is empty.";
                var sampled = Sample(labelled.clip);
                if (sampled.Length < HandSpeeds.WindowSize) return $"{labelled.clip.name} has under a second of movement.";
                if (Array.TrueForAll(sampled, speed => speed < 1e-5f))
                    return $"{labelled.clip.name} does not move the hands. Is it an animation of this character?";
                speeds.Add(sampled);
            }
            return speeds.Count == 0 ? "add some Clips in the Inspector." : null;
        }

        float[] Sample(AnimationClip clip)
        {
            var (stream, found) = (new HandSpeeds(feature), new List<float>());
            stream.Stepped += isSeen =>
            {
                if (!isSeen) return;
                found.Add(stream.Window[HandSpeeds.WindowSize - 2]);
                found.Add(stream.Window[HandSpeeds.WindowSize - 1]);
            };
            for (var step = 0; step * HandSpeeds.Step <= clip.length; step++)
            {
                clip.SampleAnimation(character, (float)(step * HandSpeeds.Step));
                stream.Push(Poses.Read(step * HandSpeeds.Step, transform, head, leftHand, rightHand));
            }
            return found.ToArray();
        }
    }
}
